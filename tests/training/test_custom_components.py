"""Training with a custom model, loss and optimiser on in-memory frames."""

import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import radjax
from radjax import InputError, config, registry
from radjax.training import loop
from radjax.training.optimizer import Optimizer
from tests.training import flax_models
from tests.training.flax_models import make_config, make_frames
from tests.training.runs import read_split_rows

pytestmark = pytest.mark.usefixtures("isolated_registries")


def register_model(model):
    registry.models.register("custom")(model)


def test_flax_model_losses_match_on_one_and_four_devices(tmp_path):
    def train_and_read_losses(device_count):
        root = Path(__file__).parents[2]
        environment = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(device_count)}
        command = [sys.executable, "-m", "tests.training.flax_models", tmp_path / str(device_count)]
        subprocess.run(command, env=os.environ | environment, cwd=root, check=True)
        runs = [tmp_path / str(device_count) / model for model in flax_models.MODELS]
        assert len(json.loads((runs[0] / "run.json").read_text())["devices"]) == device_count
        return [
            [row["loss"] for row in read_split_rows(run, s)]
            for run in runs
            for s in ("train", "validation")
        ]

    for single_device_losses, four_device_losses in zip(
        train_and_read_losses(1), train_and_read_losses(4), strict=True
    ):
        assert len(single_device_losses) >= 1
        assert four_device_losses == pytest.approx(single_device_losses, rel=1e-4)


def test_cpu_step_has_no_convolution_inside_loop(monkeypatch):
    compile_steps, programs = loop.compile_steps, []

    def record_lowering(*parts):
        def lower_and_interrupt(*arguments):
            programs.append(compile_steps(*parts).lower(*arguments).as_text())
            raise KeyboardInterrupt

        return lower_and_interrupt

    register_model(flax_models.LinenModel)
    monkeypatch.setattr(loop, "compile_steps", record_lowering)
    with pytest.raises(KeyboardInterrupt):
        radjax.train(make_config(), "run", {"train.steps_per_dispatch": 4}, data=make_frames())
    assert "stablehlo.convolution" in programs[0]
    assert ("stablehlo.while" in programs[0]) == (jax.default_backend() != "cpu")


class TwoHeads(nn.Module):
    outputs: int
    dtype: str

    @nn.compact
    def __call__(self, x, *, train):
        x = nn.Dense(8)(x.reshape(len(x), -1))
        noise = jax.random.uniform(self.make_rng("noise"), x.shape)
        scalar = self.param("scalar", nn.initializers.ones, ())
        self.sow("losses", "scalar", scalar**2)
        self.sow("measures", "noise", noise)
        return {"logits": nn.Dense(self.outputs, name="head")(x), "level": nn.Dense(1)(x)[:, 0]}


def test_custom_loss_receives_ground_truth_outputs_and_sown_values():
    @registry.losses.register("custom")
    def build_custom_loss(weight):
        def compute_loss(outputs, batch, context):
            second_outputs = context.forward(context.key, batch.signal, batch.length)
            return {
                "level": weight * (outputs["level"] - 1) ** 2,
                "truth": abs(batch.snr_db - batch.parameters["copy"]) + (batch.snr_db == 0),
                "forward_error": abs(second_outputs["embedding"] - outputs["embedding"]),
            }

        return compute_loss

    register_model(TwoHeads)
    registry.optimizers.register("sgd")(optax.sgd)
    data = make_frames() | {"snr_db": np.arange(1, 65), "copy": np.arange(1.0, 65)}
    changes = {"loss": {"name": "custom", "weight": 0.1}, "optimizer": {"name": "sgd"}}
    result = radjax.train(make_config(), "run", changes | {"train.keep": "last"}, data=data)

    train_rows = read_split_rows(Path("run"), "train")
    assert [row["loss/truth"] + row["loss/forward_error"] for row in train_rows] == pytest.approx(
        [0] * 4, abs=1e-6
    )
    # This is gradient descent on scalar^2 with a learning rate of 0.01.
    assert [row["losses/scalar"] for row in train_rows] == pytest.approx(0.98 ** (2 * np.arange(4)))
    assert [row["loss"] for row in train_rows] == pytest.approx(
        [row["loss/level"] + row["losses/scalar"] for row in train_rows]
    )
    assert len({row["measures/noise"] for row in train_rows}) == 4
    model = radjax.load(result.model)
    assert model.variables["params"]["scalar"] == pytest.approx(0.98**4)
    assert model.outputs(data["signal"][:3])["level"].shape == (3,)


def test_nnx_model_round_trips_and_fine_tunes_from_memory():
    register_model(flax_models.build_nnx_model)
    data = make_frames()
    result = radjax.train(make_config(), "run", {"train.learning_rate": 0.1}, data=data)
    model = radjax.load(result.model)
    assert set(model.variables["params"]["layers"]) == {0, 1}
    assert result.test["accuracy"] > 0.9
    assert radjax.evaluate(model, data)["accuracy"] > 0.9

    frozen_overrides = {"train.learning_rate": 1e-9}
    tuned = radjax.load(
        radjax.train(make_config(), "tuned", frozen_overrides, data=data, start_from=model).model
    )
    jax.tree.map(
        np.testing.assert_allclose, *(m.variables["params"]["head"] for m in (tuned, model))
    )
    with pytest.raises(InputError, match=r"another config \(train.start_from"):
        radjax.train(make_config(), "tuned", frozen_overrides, data=data, start_from=tuned)
    with pytest.raises(InputError, match="the data has changed"):
        radjax.train(
            make_config(), "tuned", frozen_overrides, data=make_frames(1), start_from=model
        )
    with pytest.raises(InputError, match="were arrays in memory"):
        radjax.evaluate(model)


def test_nnx_rng_stream_gets_new_key_each_step():
    class Noisy(nnx.Module):
        def __init__(self, outputs, rngs):
            self.head, self.noise = nnx.Linear(32, outputs, rngs=rngs), rngs.noise.fork()

        def __call__(self, x, *, train):
            return {"logits": self.head(x.reshape(len(x), -1)), "noise": self.noise.uniform(())}

    register_model(lambda outputs, dtype: nnx.bridge.to_linen(Noisy, outputs))
    registry.losses.register("noise")(lambda: lambda outputs, *_: outputs["noise"])
    radjax.train(make_config(), "run", {"loss.name": "noise"}, data=make_frames())
    assert len({row["loss"] for row in read_split_rows(Path("run"), "train")}) == 4


@pytest.mark.parametrize(
    "factory",
    [
        optax.adafactor,  # Its updates are not proportional to the learning rate.
        optax.lbfgs,  # It evaluates the loss in a line search.
        # Its state contains a random key.
        lambda learning_rate: optax.noisy_sgd(learning_rate, key=0),
    ],
)
def test_optimizer_step_matches_optax(factory):
    def value_fn(params):
        return (params["w"] ** 4).sum()

    registry.optimizers.register("custom")(factory)
    optimizer = Optimizer({"name": "custom"})
    reference = optax.with_extra_args_support(factory(0.1))

    @jax.jit
    def step_both(params, state, reference_state):
        value, grad = jax.value_and_grad(value_fn)(params)
        extra = {"value": value, "value_fn": value_fn}
        updates, reference_state = reference.update(
            grad, reference_state, params, grad=grad, **extra
        )
        stepped, state = optimizer.step(params, state, jnp.float32(0.1), grad, **extra)
        return stepped, state, reference_state, optax.apply_updates(params, updates)

    params = {"w": jnp.arange(1.0, 4)}
    states = optimizer.init(params), reference.init(params)
    for _ in range(3):
        params, *states, expected = step_both(params, jax.tree.map(np.array, states[0]), states[1])
        np.testing.assert_allclose(params["w"], expected["w"], rtol=1e-5)


class Faulty(nn.Module):
    outputs: int
    dtype: str
    fault: str

    @nn.compact
    def __call__(self, x, *, train):
        x = x.reshape(len(x), -1)
        if self.fault == "bug":
            x = x @ x
        if self.fault == "sow":
            self.sow("aux_loss", "size", x.sum())
        return nn.Dense(self.outputs + (self.fault == "shape"))(x)


@pytest.mark.parametrize(
    ("fault", "message"), [("sow", "sows into 'aux_loss'"), ("shape", "return logits of shape")]
)
def test_train_rejects_invalid_model_outputs(fault, message):
    register_model(Faulty)
    with pytest.raises(InputError, match=message):
        radjax.train(
            make_config(), "run", {"model": {"name": "custom", "fault": fault}}, data=make_frames()
        )
    assert not Path("run").exists()


def test_model_error_keeps_traceback():
    register_model(Faulty)
    with pytest.raises(TypeError) as raised:
        radjax.train(
            make_config(), "run", {"model": {"name": "custom", "fault": "bug"}}, data=make_frames()
        )
    assert "x = x @ x" in "".join(traceback.format_exception(raised.value))


def test_missing_file_in_loss_is_not_reported_as_run_directory_error():
    register_model(flax_models.LinenModel)
    registry.losses.register("custom")(lambda: lambda *_: np.load("weights.npy"))
    with pytest.raises(FileNotFoundError, match=r"weights\.npy"):
        radjax.train(make_config(), "run", {"loss.name": "custom"}, data=make_frames())


def test_train_rejects_unknown_config_key():
    settings = make_config()
    settings.optimiser = {"name": "muon"}
    with pytest.raises(InputError, match=r"'optimiser\.name'; remove it, or set 'optimizer\.name'"):
        radjax.train(settings, "run", data=make_frames())


def test_model_without_dtype_trains_only_in_float32():
    register_model(lambda outputs: TwoHeads(outputs, "float32"))
    with pytest.raises(InputError, match="takes no `dtype`"):
        radjax.train(make_config(), "run", {"train.dtype": "bfloat16"}, data=make_frames())
    first = radjax.train(make_config(), "run", data=make_frames())
    tuned = radjax.train(make_config(), "tuned", data=make_frames(), start_from=first.model)
    scalars = [radjax.load(run.model).variables["params"]["scalar"] for run in (first, tuned)]
    assert scalars[1] < scalars[0] < 1


def test_train_rejects_unusable_data():
    register_model(flax_models.LinenModel)
    with pytest.raises(InputError, match="has no `label`"):
        radjax.train(make_config(), "run", data={"signal": make_frames()["signal"]})
    with pytest.raises(InputError, match="a tuple is no labelled data"):
        radjax.train(make_config(), "run", data=tuple(make_frames().values()))
    with pytest.raises(InputError, match="this config simulates its data"):
        radjax.train(config.load("quick"), "run", data=make_frames())
