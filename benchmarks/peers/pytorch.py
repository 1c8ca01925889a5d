"""CNN&Transformer and ASCLDNN in idiomatic PyTorch."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from benchmarks.worker import Conditions, generate_inputs, measure_rates

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Encoder(nn.Module):
    def __init__(self, is_last: bool, width: int = 128, heads: int = 8, hidden: int = 384) -> None:
        super().__init__()
        self.is_last, self.heads = is_last, heads
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        x = self.norm(z)
        if self.is_last:  # The last encoder computes only the class token's row.
            z, heads = z[:, :1], (3, self.heads, -1)
            wq, wk, wv = self.qkv.weight.unflatten(0, heads)
            q = torch.einsum("bw,hdw->bhd", x[:, 0], wq) * wq.shape[1] ** -0.5
            weights = (torch.einsum("bhd,hdw->bhw", q, wk) @ x.mT).softmax(-1)
            attended = torch.einsum("bhw,hdw->bhd", weights @ x, wv).flatten(1)[:, None]
        else:
            q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        z = z + attended
        return z + self.mlp(z)


class CNNTransformer(nn.Module):
    features, outputs = (32768,), 9
    loss = staticmethod(functional.binary_cross_entropy_with_logits)

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for inputs, filters in [(1, 16), (16, 32), (32, 64), (64, 128)]:
            convolution = nn.Conv1d(inputs, filters, 16, stride=4, padding=6)
            self.blocks.extend([convolution, nn.ReLU(), nn.BatchNorm1d(filters)])
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, 128))
        self.encoders = nn.Sequential(*(Encoder(is_last=i == 3) for i in range(4)))
        self.head = nn.Linear(128, 9)

    def forward(self, spectra: torch.Tensor) -> torch.Tensor:
        x = self.blocks(spectra[:, None]).transpose(1, 2)
        z = torch.cat([self.token.expand(len(x), -1, -1), x], dim=1)
        return self.head(self.encoders(z)[:, 0])

    @staticmethod
    def compute_features(pulses: torch.Tensor) -> torch.Tensor:
        half_spectrum = torch.fft.rfft(pulses, 32768).abs()
        half_spectrum /= half_spectrum.amax(-1, keepdim=True)
        return torch.hstack([half_spectrum, half_spectrum[:, 1:-1].flip(-1)])


class ASCLDNN(nn.Module):
    features, outputs = (2, 128), 11
    loss = staticmethod(functional.cross_entropy)

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(n, 200, 8, padding=4) for n in (2, 200, 200, 200)
        )
        self.query, self.key, self.score = nn.Linear(800, 32), nn.Linear(800, 32), nn.Linear(32, 1)
        self.lstm = nn.LSTM(800, 250, batch_first=True)
        self.head = nn.Sequential(nn.Linear(250, 256), nn.ReLU(), nn.Linear(256, 11))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        layers = []
        for convolution in self.convolutions:
            layers.append(
                x := functional.dropout(convolution(x)[..., 1:].relu(), 0.5, self.training)
            )
        x = torch.cat([layer.mT for layer in layers], dim=2)
        scores = self.score(torch.tanh(self.query(x.mean(1, keepdim=True)) + self.key(x)))
        weights = scores.unflatten(1, (16, -1)).softmax(2)
        sums = (weights.mT @ x.unflatten(1, (16, -1))).squeeze(2)
        return self.head(self.lstm(sums)[0][:, -1])

    @staticmethod
    def compute_features(frames: torch.Tensor) -> torch.Tensor:
        frames = frames * frames.abs().square().mean(-1, keepdim=True).rsqrt()
        return torch.stack([frames.real, frames.imag], dim=1)


MODELS: dict[str, Any] = {"cnn_transformer": CNNTransformer, "ascldnn": ASCLDNN}


def measure_training(conditions: Conditions, config: str, mode: str) -> Iterator[float]:
    """Returns the rates of training on precomputed features in device memory."""
    model = _build_model(config, mode)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    # The number of steps between synchronisations with the device.
    step_count = 20 if DEVICE == "cuda" else 1
    features = torch.rand(step_count, conditions.batch_size, *model.features, device=DEVICE)
    labels = torch.rand(step_count, conditions.batch_size, model.outputs, device=DEVICE).round()

    def run_workload() -> float:
        for x, y in zip(features, labels, strict=True):
            optimizer.zero_grad()
            with _create_autocast(conditions):
                loss = model.loss(model(x), y)
            loss.backward()
            optimizer.step()
        return loss.item()

    return measure_rates(run_workload, step_count * conditions.batch_size, conditions.seconds)


def measure_inference(conditions: Conditions, config: str, mode: str) -> Iterator[float]:
    """Returns the rates of inference from samples to probabilities, both in host memory."""
    model = _build_model(config, mode).eval()
    pulses = torch.from_numpy(generate_inputs(conditions.batch_size, config))

    def predict_probabilities(batch: torch.Tensor) -> torch.Tensor:
        features = model.compute_features(batch.to(DEVICE))
        with _create_autocast(conditions):
            return model(features).float().sigmoid()

    @torch.inference_mode()
    def run_workload() -> torch.Tensor:
        return torch.cat(
            [predict_probabilities(batch) for batch in pulses.split(conditions.batch_size)]
        ).cpu()

    return measure_rates(run_workload, len(pulses), conditions.seconds)


def _build_model(config: str, mode: str) -> Any:
    """Returns the model of `config`. `mode` is "eager" or a mode of `torch.compile`."""
    torch.backends.cudnn.benchmark = True
    if DEVICE == "cuda":
        torch.set_float32_matmul_precision("high")  # This selects TF32, JAX's default on a GPU.
    model = MODELS[config]().to(DEVICE)
    return model if mode == "eager" else torch.compile(model, mode=mode)


def _create_autocast(conditions: Conditions) -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=conditions.dtype == "bfloat16")
