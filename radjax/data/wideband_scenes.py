"""The data set on which a detector is trained: wideband scenes with a box for each signal."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import devices, registry
from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.config import require_count
from radjax.data.dataset import SPLITS, Dataset, Split, render_unchanged
from radjax.errors import require
from radjax.signals.wideband import bursts
from radjax.signals.wideband.composition import compose_scene
from radjax.signals.wideband.layout import Layout
from radjax.signals.wideband.receiver import Receiver

_ACCELERATOR_BATCH_SIZE = 64  # scenes that are composed in one call
_MIRROR_COUNT = 4
_LENGTH_MULTIPLE = 2**15  # samples; the spectra of a burst are summed in blocks


@registry.datasets.register("wideband_scenes")
def build_wideband_scenes(
    *, seed: int, examples: Mapping[str, int], length: int, mirrored: bool, **settings: Any
) -> Dataset:
    """Returns splits of `examples[split]` scenes. `settings` are those of `SceneRenderer`.

    Every example has the one label `scene`, and its boxes are the columns `box_start`,
    `box_length` and so on. Each epoch of training has new scenes, from a new bank of bursts.

    Args:
      length: the samples of a scene.
      mirrored: whether each training scene gives four examples, mirrored in time and frequency.
        That quarters the cost of composition, and keeps an epoch's scenes in memory.
    """
    require(0 <= seed < 2**32, f"data.seed must lie in 0..2**32 - 1, got {seed}")
    require(
        length > 0 and length % _LENGTH_MULTIPLE == 0,
        f"data.length must be a positive multiple of {_LENGTH_MULTIPLE}, got {length}",
    )
    renderer, splits = SceneRenderer(seed, length, **settings), {}
    for number, name in enumerate(SPLITS):
        require_count(f"data.examples.{name}", count := examples[name])
        fetch: Callable[[np.ndarray], Batch] = partial(renderer.render_scenes, number, count)
        if mirrored and name == "train":
            fetch = _build_mirrored_fetch(fetch, count)
        snr_db = np.full(count, np.nan, np.float32)
        splits[name] = Split(np.zeros(count, int), snr_db, fetch, render_unchanged, name == "train")
    return Dataset(("scene",), Limits(length, length, "iq"), splits)


def _build_mirrored_fetch(
    fetch: Callable[[np.ndarray], Batch], epoch_size: int
) -> Callable[[np.ndarray], Batch]:
    """Returns a `fetch` whose consecutive examples are the mirror images of one scene."""

    @lru_cache(maxsize=-(-epoch_size // _MIRROR_COUNT))
    def fetch_scene(index: int) -> Batch:
        return fetch(np.array([index]))

    def fetch_mirrored(indices: np.ndarray) -> Batch:
        mirrors = indices % epoch_size % _MIRROR_COUNT
        scenes = _concatenate([fetch_scene(index) for index in (indices - mirrors).tolist()])
        return _mirror_scenes(scenes, mirrors)

    return fetch_mirrored


@jax.jit
@jax.vmap
def _mirror_scenes(scene: Batch, mirror: jax.Array) -> Batch:
    """Mirrors a scene in frequency if bit 0 of `mirror` is set, and in time if bit 1 is."""
    is_inverted, is_reversed, boxes = mirror % 2 == 1, mirror >= 2, scene.parameters
    signal = jnp.where(is_reversed, jnp.roll(scene.signal[::-1], scene.length), scene.signal)
    is_used, stop = boxes["box_length"] > 0, boxes["box_start"] + boxes["box_length"]
    mirrored = {
        "box_start": jnp.where(is_reversed & is_used, scene.length - stop, boxes["box_start"]),
        "box_centre": jnp.where(is_inverted, -boxes["box_centre"], boxes["box_centre"]),
    }
    # Reversing the samples inverts their spectrum too, and conjugating them inverts it again.
    signal = jnp.where(is_inverted != is_reversed, signal.conj(), signal)
    return Batch(signal, scene.length, scene.label, boxes | mirrored)


class SceneRenderer:
    """Renders scenes on the default device. A scene is a function of (seed, split, index).

    Args:
      length: the samples of a scene.
      waveforms: the number of groups of pulses in the bank, by registered waveform.
      transmissions: the number of groups of radio bursts, by registered transmission.
      group_size: the bursts in a group. Each takes 8 bytes a sample.
      settings: the keyword arguments of each generator, by kind and then by name.
      layout: the fields of `Layout`.
      receiver: the fields of `Receiver`.
    """

    def __init__(
        self,
        seed: int,
        length: int,
        *,
        waveforms: Mapping[str, int],
        transmissions: Mapping[str, int],
        group_size: int,
        settings: Mapping[str, Mapping[str, Any]],
        layout: Mapping[str, float],
        receiver: Mapping[str, float],
    ) -> None:
        require_count("data.group_size", group_size)
        self._seed, self._group_size = seed, group_size
        self._generators: list[tuple[Callable, int]] = []
        for name, count in sorted(waveforms.items()):
            waveform = registry.waveforms.build(name, **settings["waveforms"].get(name, {}))
            render = partial(bursts.render_pulse, waveform, length)
            self._generators += [(jax.jit(jax.vmap(render)), count)] * (count > 0)
        for name, count in sorted(transmissions.items()):
            arguments = settings["transmissions"].get(name, {})
            transmission = registry.transmissions.build(name, **arguments)
            render = partial(_render_transmission, transmission, length)
            self._generators += [(jax.jit(jax.vmap(render)), count)] * (count > 0)
        require(self._generators, "data.waveforms and data.transmissions name no generator")
        compose = partial(compose_scene, Layout(**layout), Receiver(**receiver))
        self._compose = jax.jit(partial(_compose_batch, compose))
        self._render_bank = lru_cache(maxsize=1)(self._render_bank)  # type: ignore[method-assign]

    def render_scenes(self, split: int, epoch_size: int, indices: np.ndarray) -> Batch:
        """Returns the scenes at `indices` of the split numbered `split`, as device arrays."""
        size = _ACCELERATOR_BATCH_SIZE if devices.is_on_accelerator() else 1
        epochs, parts = indices // epoch_size, []
        for run in np.split(indices, np.flatnonzero(np.diff(epochs)) + 1):
            bank, key = self._render_bank(split, int(run[0]) // epoch_size)
            for first in range(0, len(run), size):
                chunk = run[first : first + size].astype(np.uint32)
                batch = self._compose(bank, key, np.resize(chunk, size))
                parts.append(batch if len(chunk) == size else _take_rows(batch, len(chunk)))
        return _concatenate(parts)

    def _render_bank(self, split: int, epoch: int) -> tuple[bursts.Burst, jax.Array]:
        """Returns the epoch's bank, and the key from which its scenes are drawn."""
        group_count = sum(count for _, count in self._generators)
        address = np.uint32([self._seed, split, epoch])
        scene_key, length_keys, *keys = _split_keys(address, 2 * group_count + 2, self._group_size)
        renderers = [render for render, count in self._generators for _ in range(count)]

        def render_group(index: int) -> bursts.Burst:
            return _finish_bursts(
                keys[2 * index], renderers[index](keys[2 * index + 1], length_keys)
            )

        with ThreadPoolExecutor() as pool:  # so that the generators compile in parallel
            return _concatenate(list(pool.map(render_group, range(group_count)))), scene_key


def _render_transmission(
    transmission: Any, length: int, key: jax.Array, _: jax.Array
) -> bursts.RawBurst:
    return bursts.render_transmission(transmission, length, key)


def _compose_batch(
    compose: Callable, bank: bursts.Burst, keys: jax.Array, indices: jax.Array
) -> Batch:
    scene_keys = jax.vmap(partial(jax.random.fold_in, keys[0]))(indices)
    samples, length, boxes = jax.vmap(partial(compose, bank))(scene_keys)
    truth = {f"box_{name}": column for name, column in boxes._asdict().items()}
    return Batch(samples, length, jnp.zeros(len(indices), int), truth)


@partial(jax.jit, static_argnums=(1, 2))
def _split_keys(address: jax.Array, count: int, group_size: int) -> list[jax.Array]:
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(address[0]), address[1]), address[2])
    return list(jax.random.split(key, (count, group_size)))


@jax.jit
def _concatenate(trees: list) -> Any:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *trees)


@partial(jax.jit, static_argnums=1)
def _take_rows(tree: Any, count: int) -> Any:
    return jax.tree.map(lambda x: x[:count], tree)


_finish_bursts = jax.jit(jax.vmap(bursts.finish_burst))
