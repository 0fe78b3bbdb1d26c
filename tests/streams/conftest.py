import numpy as np
import pandas as pd
import pytest

from countfit.data.parts import partitioned, text


@pytest.fixture
def streaming(monkeypatch):
    """Nothing fits the budget, and parts are small."""
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", "0")
    monkeypatch.setattr(partitioned, "PART_BYTES", 40_000)
    monkeypatch.setattr(text, "CHUNK_BYTES", 30_000)


@pytest.fixture(scope="session")
def claims():
    """Sorted by region and age, with gaps, and with a level that only the last rows have."""
    generator, n = np.random.default_rng(5), 3_000
    frame = pd.DataFrame(
        {
            "age": generator.uniform(18, 80, n).round(2),
            "load": generator.normal(size=n).round(3),
            "region": generator.choice(["east", "north", "south", "west"], n, p=[0.4, 0.3, 0.27, 0.03]),
            "band": generator.integers(1, 4, n),
            "years": generator.uniform(0.3, 2, n).round(2),
            "w": generator.uniform(0.5, 2, n).round(2),
            "f": generator.integers(0, 4, n),
            "agent": generator.integers(0, 150, n),
            "week": generator.integers(0, 60, n),
            "tries": generator.integers(3, 12, n),
        }
    )
    mean = frame.years * np.exp(0.2 + 0.01 * frame.age + 0.3 * frame.load + 0.4 * (frame.region == "north"))
    frame["y"] = generator.negative_binomial(2, 2 / (2 + mean)) * (generator.random(n) > 0.2)
    frame["hits"] = generator.binomial(frame.tries, generator.beta(2 * np.exp(0.3 * frame.load), 3))
    frame.loc[generator.random(n) < 0.02, "load"] = np.nan
    return frame.sort_values(["region", "age"], ignore_index=True)


@pytest.fixture(scope="session")
def folder(claims, tmp_path_factory):
    """With an empty file among the others."""
    path = tmp_path_factory.mktemp("claims")
    for number, (start, stop) in enumerate([(0, 1_300), (1_300, 1_300), (1_300, 2_950), (2_950, 3_000)], start=8):
        claims[start:stop].to_parquet(path / f"part-{number}.parquet", index=False, row_group_size=900)
    (path / "_SUCCESS").touch()
    return path
