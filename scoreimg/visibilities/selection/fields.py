"""--field, and the refusal of a file with more than one source."""

from collections.abc import Mapping

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.pointings import cut_off, overlap
from scoreimg.visibilities.selection.syntax import matches, span_of, split
from scoreimg.visibilities.target import Target

_LISTED = 8


def chosen_fields(choice: str | None, names: Mapping[int, str]) -> list[int]:
    """By name, pattern, number or range. A name comes first, as many are numbers."""

    def named(word: str) -> list[int]:
        span = span_of(word)
        found = [n for n, name in names.items() if name.casefold() == word.casefold()]
        found = found or [n for n, name in names.items() if matches(word, name)]
        return found or [n for n in names if span and span.unit == "" and span.holds(n)]

    found = [named(choice)] if choice else [list(names)]
    if choice and not found[0]:
        found = [named(word) for word in split(choice, ",")]
    if not all(found):
        raise ScoreimgError(
            f"has no data for the field '{choice}'; its fields are {listing(names)}"
        )
    return sorted({number for numbers in found for number in numbers})


def check_one_source(places: Mapping[int, tuple[Target, Target | None]], beam: float) -> None:
    """`places` holds each field's phase centre and pointing, and `beam` is λ/D."""
    aims = [aim if aim and overlap(at, aim, beam) else at for at, aim in places.values()]
    if cut_off(aims, beam):
        listed = listing({number: target.name for number, (target, _) in places.items()})
        raise ScoreimgError(f"holds several fields ({listed}); choose one with --field")


def listing(names: Mapping[int, str]) -> str:
    entries = [f"{number}: {name}" for number, name in sorted(names.items())]
    return ", ".join(entries if len(entries) <= _LISTED else [*entries[:5], "…", entries[-1]])
