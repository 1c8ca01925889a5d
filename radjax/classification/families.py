"""Maps a label to its family, such as `QPSK` to `PSK`, which is often predicted more reliably."""

from collections.abc import Sequence

from radjax import labels, registry


def get_families(classes: Sequence[str]) -> tuple[str, ...]:
    """Returns the registered family of each label in `classes`, or the label if it has none.

    The families of a multi-component label are sorted alphabetically and joined by `+`.
    """
    registries = (registry.transmissions, registry.modulations, registry.waveforms)
    declared = {
        name.casefold(): entries.families[name]
        for entries in registries
        for name in entries.names()
    }
    return tuple(
        "+".join(
            sorted(
                declared.get(component.casefold(), component)
                for component in labels.split_components(label)
            )
        )
        for label in classes
    )
