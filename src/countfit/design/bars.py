"""The groups that a formula and its options give effects to."""

from dataclasses import dataclass

from countfit.formula.terms import Terms, expand
from countfit.formula.tree import Chain, Name, Node


@dataclass(frozen=True)
class Grouped:
    """The combinations of some columns. With no columns, each row of the table is a group."""

    nodes: tuple[Node, ...]
    # Random effects, in sets that may correlate within themselves. Absorbed effects have none.
    sets: tuple[Terms, ...] = ()
    is_map: bool = False
    # The terms that || keeps apart from the rest, by the texts of their variables.
    apart: frozenset[tuple[str, ...]] = frozenset()

    @property
    def name(self) -> str:
        name = ":".join(node.name if isinstance(node, Name) else node.text for node in self.nodes) or "area"
        return f"{name} (spatial)" if self.is_map else name


def is_double(bar: Chain) -> bool:
    """The parser reads || as |, which is right everywhere but here."""
    place = bar.operands[1].place
    return place.source[: place.position].rstrip().endswith("||")


def random_groups(bars: tuple[Chain, ...]) -> list[Grouped]:
    """`(1 | a/b)` is `(1 | a) + (1 | a:b)`, and `(1 + x || g)` is `(1 | g) + (0 + x | g)`."""
    found: dict[frozenset[str], Grouped] = {}
    for bar in bars:
        effects, groups = (expand(side, dot=[]) for side in bar.operands)
        if (
            not groups.terms
            or any(side.offsets or side.bars for side in (effects, groups))
            or not (effects.intercept or effects.terms)
        ):
            raise bar.place.error(
                "A random effect has terms before its bar and a column of groups after it, as in (1 + x | group)."
            )
        sets, apart = [effects], set()
        if is_double(bar):
            sets = [Terms()] * effects.intercept + [Terms(False, (term,)) for term in effects.terms]
            apart = {tuple(node.text for node in term) for term in effects.terms}
        for nodes in groups.terms:
            known = found.get(key := frozenset(node.text for node in nodes), Grouped(nodes))
            if any(
                (new.intercept and old.intercept) or set(new.terms) & set(old.terms)
                for new in sets
                for old in known.sets
            ):
                raise bar.place.error(
                    f"{known.name} already has one of these random effects. Start a second set with 0 +, as in (0 + x "
                    "| group)."
                )
            found[key] = Grouped(known.nodes, (*known.sets, *sets), apart=known.apart | apart)
    return list(found.values())
