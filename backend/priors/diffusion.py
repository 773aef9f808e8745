"""Depth from Marigold (Ke et al., 2024), steered towards known depths while it denoises, as in Marigold-DC."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from backend.priors.weights import Model
from protocol.arrays import Bytes, Floats

MARIGOLD = Model("prs-eth/marigold-depth-v1-1", "diffusers", unasked=False)
_LATENT_RATE, _AFFINE_RATE = 0.05, 0.005


class GuidedDiffusion:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from diffusers import DDIMScheduler, MarigoldDepthPipeline
        from diffusers.utils import logging

        logging.disable_progress_bar()
        self._marigold = marigold = MarigoldDepthPipeline.from_pretrained(folder, use_safetensors=True).to(device)
        for network in (marigold.unet, marigold.vae, marigold.text_encoder):
            network.requires_grad_(False)
        self._scheduler = DDIMScheduler.from_config(marigold.scheduler.config, timestep_spacing="trailing")
        self._no_prompt = marigold.text_encoder(marigold.tokenizer("", return_tensors="pt").input_ids.to(device))[0]

    def __call__(
        self, rgb: Bytes, loss: Callable[[Tensor], Tensor], reach: tuple[float, float], steps: int, side: int, seed: int
    ) -> Floats:
        """(H, W): a depth map with a low `loss`. It starts out spanning `reach`, and is denoised `side` pixels long."""
        marigold, device = self._marigold, self._no_prompt.device
        image, padding, _ = marigold.image_processor.preprocess(rgb / 255, side, "bilinear", device, torch.float32)
        photo, latent = marigold.prepare_latents(image, None, torch.Generator().manual_seed(seed), 1, 1)
        latent, affine = latent.requires_grad_(), torch.ones(2, device=device, requires_grad=True)
        optimiser = torch.optim.Adam(
            [{"params": [latent], "lr": _LATENT_RATE}, {"params": [affine], "lr": _AFFINE_RATE}]
        )

        def decoded(clean: Tensor) -> Tensor:
            relative = marigold.image_processor.unpad_image(marigold.decode_prediction(clean), padding)[0, 0]
            return affine[0] ** 2 * (reach[1] - reach[0]) * relative + affine[1] ** 2 * reach[0]

        self._scheduler.set_timesteps(steps, device=device)
        for time in self._scheduler.timesteps:
            output = marigold.unet(torch.cat([photo, latent], 1), time, encoder_hidden_states=self._no_prompt).sample
            clean = self._scheduler.step(output, time, latent).pred_original_sample
            optimiser.zero_grad()
            loss(decoded(clean)).backward()
            with torch.no_grad():
                signal = self._scheduler.alphas_cumprod.to(device)[time]
                noise = (latent - signal.sqrt() * clean) / (1 - signal).sqrt()
                latent.grad *= noise.norm() / latent.grad.norm().clamp(min=1e-12)
                optimiser.step()
                latent.copy_(self._scheduler.step(output, time, latent).prev_sample)
        with torch.no_grad():
            return interpolate(decoded(latent)[None, None], rgb.shape[:2], mode="bilinear")[0, 0].cpu().numpy()
