"""The real loading code on tiny random models of each architecture."""

import json

import numpy as np
import pytest
import torch

from backend.fit.methods.stratosplat.adapt import Anchors, adapted
from backend.priors.providers import Role, provide
from protocol.errors import FewviewError
from tests.fit.stage import CPU, drain, task_for, true_maps
from tests.raster.test_composite import needs_gpu

transformers = pytest.importorskip("transformers")
devices = pytest.mark.parametrize("device", [CPU, pytest.param(torch.device("cuda"), marks=needs_gpu)], ids=str)


def provided(role, device=CPU, learned=True):
    return drain(provide((role,), device, learned))[0]


@devices
def test_single_image_depth(models, device):
    backbone = transformers.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=1,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=16,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(models / "Depth-Anything-V2-Small-hf")
    providers = provided(Role.DEPTH, device)
    assert providers.names[Role.DEPTH] == "depth-anything/Depth-Anything-V2-Small-hf"
    found = providers.depth(true_maps()[0].view.rgba[..., :3])
    assert found.shape == (120, 160)
    assert np.isfinite(found).all()
    assert provided(Role.DEPTH, learned=False).depth is None


def test_a_damaged_model_is_named_and_done_without(models):
    (folder := models / "Depth-Anything-V2-Small-hf").mkdir()
    (folder / "model.safetensors").write_text("cut short")
    providers, (notice,) = drain(provide((Role.DEPTH,), CPU, True))
    assert providers.names[Role.DEPTH].startswith("built-in")
    assert notice.warning
    assert "Depth-Anything" in notice.text


@devices
def test_learned_features_follow_the_picture(models, device):
    config = transformers.ResNetConfig(embedding_size=40, hidden_sizes=[48, 8], depths=[1, 1])
    transformers.ResNetForImageClassification(config).save_pretrained(models / "resnet-50")
    view = true_maps()[0].view
    shifted = type(view)("", view.camera, np.roll(view.rgba, 6, axis=1))
    (fine, coarse), (moved, _) = provided(Role.FEATURES, device).features([view, shifted])
    assert (fine.shape, coarse.shape) == ((32, 120, 160), (32, 60, 80))
    torch.testing.assert_close(moved[:, :, 16:-4], fine[:, :, 10:-10], atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize("size", [[48, 64], ["height", "width"]])
def test_a_stereo_network_s_disparity_is_in_the_pair_s_own_pixels(tmp_path, monkeypatch, size):
    """This one's disparity is the left image's brightness less the right's."""
    onnx = pytest.importorskip("onnx")
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        make.make_node("Sub", ["left", "right"], ["gap"]),
        make.make_node("ReduceMean", ["gap"], ["out"], axes=[1]),
    ]
    slots = [make.make_tensor_value_info(name, real, [1, 3, *size]) for name in ("left", "right")]
    graph = make.make_graph(nodes, "stereo", slots, [make.make_tensor_value_info("out", real, None)])
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8), tmp_path / "net.onnx")
    monkeypatch.setenv("FEWVIEW_STEREO_MODEL", str(tmp_path / "net.onnx"))
    providers, dark = provided(Role.STEREO), np.zeros((70, 100, 3), np.uint8)
    assert providers.names[Role.STEREO] == "net.onnx"
    np.testing.assert_allclose(
        providers.stereo(dark + 8, dark, 10), np.full((70, 100), 800 / (64 if size[1] == 64 else 128)), rtol=1e-5
    )

    (tmp_path / "net.onnx").write_text("not a network")
    with pytest.raises(FewviewError, match=r"net\.onnx, which cannot be loaded"):
        provided(Role.STEREO)


@devices
def test_guided_diffusion_lowers_the_loss_and_a_random_model_changes_nothing(models, device):
    diffusers = pytest.importorskip("diffusers")
    torch.manual_seed(0)
    small = {"block_out_channels": (8,) * 4, "norm_num_groups": 2, "layers_per_block": 1}
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4, **small
    )
    unet = diffusers.UNet2DConditionModel(in_channels=8, cross_attention_dim=8, attention_head_dim=1, **small)
    text = transformers.CLIPTextConfig(
        vocab_size=2, hidden_size=8, intermediate_size=8, num_hidden_layers=1, bos_token_id=0, eos_token_id=1
    )
    (models / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1}))
    (models / "merges.txt").write_text("#version: 0.2\n")
    scheduler = diffusers.DDIMScheduler(prediction_type="v_prediction", clip_sample=False, rescale_betas_zero_snr=True)
    parts = unet, vae, scheduler, transformers.CLIPTextModel(text), transformers.CLIPTokenizer.from_pretrained(models)
    diffusers.MarigoldDepthPipeline(*parts, prediction_type="depth").save_pretrained(models / "marigold-depth-v1-1")

    diffusion, own = provided(Role.DIFFUSION, device).diffusion, true_maps()[0]
    truth = torch.tensor(1 / own.planes[0], device=device)
    anchors, rgb = Anchors(truth, 0 * truth), own.view.rgba[..., :3]
    guided, free = (diffusion(rgb, lambda d, w=w: w * anchors.loss(d), (3, 6), 10, 64, 0) for w in (1, 0))
    assert np.abs(guided - 1 / own.planes[0]).mean() < 0.9 * np.abs(free - 1 / own.planes[0]).mean()

    task = task_for(true_maps(), diffusion=lambda rgb, loss, reach, *_: diffusion(rgb, loss, reach, 2, 64, 0))
    np.testing.assert_array_equal(
        adapted(own, None, type(task)(task.maps, task.settings, task.providers, device)).planes, own.planes
    )
