"""The real loading code on a small random network, whose convolutions still give like patches like features."""

import numpy as np
import pytest
import torch

from backend.priors.matcher import learned_matcher
from protocol.client import wait


def test_there_is_no_matcher_without_weights():
    assert wait(learned_matcher()) is None


@pytest.mark.parametrize("zoom", [1, 2])
def test_matches_are_paired_and_in_each_image_s_own_pixels(models, monkeypatch, zoom):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.EfficientLoFTRConfig(
        stage_num_blocks=[1] * 4, out_features=[16, 16, 32, 64], hidden_size=64, num_attention_layers=0
    )
    config.coarse_matching_temperature = 0.01
    network = transformers.EfficientLoFTRForKeypointMatching(config).train()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_parameters()
            module.momentum = 1  # so that one pass gives it its statistics
    network.efficientloftr(torch.rand(1, 2, 3, 128, 192))
    network.save_pretrained(models / "efficientloftr")
    monkeypatch.setattr("backend.priors.matcher._LONG_SIDE", 192)

    a = np.random.default_rng(0).integers(256, size=(120, 192, 3), dtype=np.uint8)
    b = np.roll(a, 96, axis=1).repeat(zoom, 0).repeat(zoom, 1)  # swapped halves change the order of the matches
    matches = wait(learned_matcher())(a, b)
    expected = np.column_stack([(matches[:, 0] + 96) % 192, matches[:, 1]])
    assert len(matches) > 15
    assert (np.abs(matches[:, 2:] / zoom - expected).max(1) <= 8).mean() > 0.9
