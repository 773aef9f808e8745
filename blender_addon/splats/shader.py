"""Draws splats on the GPU by the rules of classic 3DGS: one quad for each, from back to front."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import gpu  # type: ignore[import-not-found]
import numpy as np
from gpu_extras.batch import batch_for_shader  # type: ignore[import-not-found]

from ..protocol.scene import SH_DC
from . import harmonics
from .attributes import Stored

_WIDTH = 2048
_BASIC, _PACKED = ("centres", "scales", "rotations", "bases"), ("bands0", "bands1", "bands2", "bands3")

_VIEW = """
struct SplatView { mat4 clip_from_object; mat4 box_from_object; vec4 eye; vec2 half_size; float bands; float peak; };
"""
_SUM = "\n".join(
    f"if (splat_view.bands > {band}.5) colour += {harmonics.glsl(band, 'ray')}"
    f" * unpacked(texelFetch({_PACKED[band // 4]}, texel, 0)[{band % 4}]);"
    for band in range(harmonics.MAX_BANDS)
)
_VERTEX = f"""
ivec2 texel_of(int index) {{ return ivec2(index % {_WIDTH}, index / {_WIDTH}); }}

vec3 unpacked(float bytes) {{
    int all_three = int(bytes);
    return (vec3(all_three & 255, (all_three >> 8) & 255, all_three >> 16) - 127.0) / 127.0 * splat_view.peak;
}}

vec2 in_pixels(vec3 axis, vec4 q, vec4 clip) {{
    vec3 twice = 2.0 * cross(q.yzw, axis);
    vec4 change = splat_view.clip_from_object * vec4(axis + q.x * twice + cross(q.yzw, twice), 0.0);
    return (change.xy - clamp(clip.xy / clip.w, -1.3, 1.3) * change.w) / clip.w * splat_view.half_size;
}}

void main() {{
    ivec2 texel = texel_of(int(texelFetch(order, texel_of(gl_InstanceID), 0).r));
    vec4 centre = vec4(texelFetch(centres, texel, 0).xyz, 1.0);
    vec4 base = texelFetch(bases, texel, 0);
    vec4 clip = splat_view.clip_from_object * centre;
    vec3 boxed = abs((splat_view.box_from_object * centre).xyz);
    if (abs(clip.z) >= clip.w || max(boxed.x, max(boxed.y, boxed.z)) > 1.0 || base.a <= 1.0 / 255.0) {{
        gl_Position = vec4(0.0, 0.0, 2.0, 1.0);
        return;
    }}

    vec3 scale = texelFetch(scales, texel, 0).xyz;
    vec4 q = normalize(texelFetch(rotations, texel, 0));
    vec2 a = in_pixels(vec3(scale.x, 0.0, 0.0), q, clip);
    vec2 b = in_pixels(vec3(0.0, scale.y, 0.0), q, clip);
    vec2 c = in_pixels(vec3(0.0, 0.0, scale.z), q, clip);
    vec2 variance = a * a + b * b + c * c + 0.3;
    float shared_part = a.x * a.y + b.x * b.y + c.x * c.y;
    float mean = 0.5 * (variance.x + variance.y);
    vec2 skew = vec2(0.5 * (variance.x - variance.y), shared_part);
    float angle = length(skew) > 1e-6 ? 0.5 * atan(skew.y, skew.x) : 0.0;
    vec2 sigma = sqrt(max(mean + vec2(1.0, -1.0) * length(skew), 0.3));
    sigmas = corner * sqrt(2.0 * log(255.0 * base.a));
    vec2 offset = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * (sigma * sigmas);
    gl_Position = vec4(clip.xy / clip.w + offset / splat_view.half_size, clip.z / clip.w, 1.0);

    vec3 ray = normalize(centre.xyz * splat_view.eye.w - splat_view.eye.xyz);
    vec3 colour = 0.5 + {SH_DC} * base.rgb;
    {_SUM}
    colour = clamp(colour, 0.0, 1.0);
    vec3 curved = pow((colour + 0.055) / 1.055, vec3(2.4));
    rgba_linear = vec4(mix(colour / 12.92, curved, step(0.04045, colour)), base.a);
}}
"""
_FRAGMENT = "void main() { fragment = vec4(rgba_linear.rgb, rgba_linear.a * exp(-0.5 * dot(sigmas, sigmas))); }"


@dataclass(frozen=True)
class Tables:
    """Splats as the texels of the shader's textures. Any thread may make them."""

    count: int
    bands: int
    peak: float
    """Of the bands' coefficients, which are stored as three bytes in a float."""
    texels: dict[str, np.ndarray]

    @classmethod
    def of(cls, stored: Stored) -> "Tables":
        columns = stored.positions, stored.scales, stored.quats_wxyz, stored.base
        texels = {name: _texels(column, 4) for name, column in zip(_BASIC, columns, strict=True)}
        peak = max((float(np.abs(band).max()) for band in stored.bands), default=0) or 1.0
        packed = [np.round(127 + band * (127 / peak)) @ np.array([1, 2**8, 2**16], np.float32) for band in stored.bands]
        for start, name in zip(range(0, len(packed), 4), _PACKED, strict=False):
            texels[name] = _texels(np.column_stack(packed[start : start + 4]), 4)
        return cls(len(stored.positions), len(stored.bands), peak, texels)


def back_to_front(positions: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """The texels of the drawing order. Any thread may call it."""
    return _texels(np.argsort(np.einsum("ij,j->i", positions, -forward.astype(np.float32)))[:, None], 1)


def upload(texels: np.ndarray) -> Any:
    height, width, channels = texels.shape
    buffer = gpu.types.Buffer("FLOAT", texels.size, texels.ravel())
    return gpu.types.GPUTexture((width, height), format="RGBA32F" if channels == 4 else "R32F", data=buffer)


def draw(
    tables: Tables,
    textures: dict[str, Any],
    order: Any,
    view_from_object: np.ndarray,
    clip_from_view: np.ndarray,
    box: np.ndarray,
) -> None:
    """Behind what has been drawn, but leaving no depth. `box` is as `crop.box_from_object`."""
    shader, quad = _program()
    orthographic = clip_from_view[3, 3] != 0
    eye = np.linalg.pinv(view_from_object) @ ((0, 0, 1, 0) if orthographic else (0, 0, 0, 1))
    half_size = np.array(gpu.state.viewport_get()[2:]) / 2
    values = (clip_from_view @ view_from_object).T.ravel(), box.T.ravel(), eye, half_size, (tables.bands, tables.peak)
    view = gpu.types.GPUUniformBuf(np.concatenate(values).astype(np.float32).tobytes())
    shader.bind()
    shader.uniform_block("splat_view", view)
    shader.uniform_sampler("order", order)
    for name in (*_BASIC, *_PACKED):
        shader.uniform_sampler(name, textures.get(name, order))  # those not read must still be bound
    gpu.state.blend_set("ALPHA")
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(False)
    quad.draw_instanced(shader, instance_count=tables.count)
    gpu.state.blend_set("NONE")
    gpu.state.depth_test_set("NONE")


def release() -> None:
    _program.cache_clear()


def _texels(values: np.ndarray, channels: int) -> np.ndarray:
    texels = np.zeros((len(values) // _WIDTH + 1, _WIDTH, channels), np.float32)
    texels.reshape(-1, channels)[: len(values), : values.shape[1]] = values
    return texels


@cache
def _program() -> tuple[Any, Any]:
    between = gpu.types.GPUStageInterfaceInfo("splat_varyings")
    between.smooth("VEC2", "sigmas")
    between.flat("VEC4", "rgba_linear")
    info = gpu.types.GPUShaderCreateInfo()
    info.typedef_source(_VIEW)
    info.uniform_buf(0, "SplatView", "splat_view")
    for slot, name in enumerate(("order", *_BASIC, *_PACKED)):
        info.sampler(slot, "FLOAT_2D", name)
    info.vertex_in(0, "VEC2", "corner")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "fragment")
    info.vertex_source(_VERTEX)
    info.fragment_source(_FRAGMENT)
    shader = gpu.shader.create_from_info(info)
    return shader, batch_for_shader(shader, "TRI_STRIP", {"corner": [(-1, -1), (1, -1), (-1, 1), (1, 1)]})
