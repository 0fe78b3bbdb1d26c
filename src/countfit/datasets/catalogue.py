"""What each bundled data set holds, and whose it is."""

from dataclasses import dataclass, field

_MCNULTY = "K. McNulty, Handbook of Regression Modeling in People Analytics (peopleanalyticsdata, MIT licence)"


@dataclass(frozen=True)
class Dataset:
    description: str
    credit: str
    # A formula to start from.
    formula: str
    # Columns whose levels have an order of their own.
    levels: dict[str, list[str]] = field(default_factory=dict)


CATALOGUE = {
    "absenteeism": Dataset(
        "Days of unscheduled absence in one year, for 865 employees.",
        _MCNULTY,
        "days_absent ~ tenure + is_manager + performance_rating",
    ),
    "complaints": Dataset(
        "Customer complaints in one year about each of 376 telephone representatives.",
        _MCNULTY,
        "n_complaints ~ experience + workload + shift + remote",
    ),
    "horsekicks": Dataset(
        "Deaths from horse kicks in 14 corps of the Prussian army, each year from 1875 to 1894.",
        "L. von Bortkiewicz (1898), Das Gesetz der kleinen Zahlen",
        "deaths ~ I(year - 1875)",
        {"corps": ["G", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XIV", "XV"]},
    ),
    "insectsprays": Dataset(
        "Insects counted on 72 plots, each treated with one of six sprays.",
        "G. Beall (1942), Biometrika 32, 243-262",
        "count ~ spray",
    ),
    "warpbreaks": Dataset(
        "Breaks in the warp on 54 looms, by type of wool and tension.",
        "L. H. C. Tippett (1950), Technological Applications of Statistics",
        "breaks ~ wool * tension",
        {"tension": ["L", "M", "H"]},
    ),
}
