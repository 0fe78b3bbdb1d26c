import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def policies():
    generator, n = np.random.default_rng(3), 360
    frame = pd.DataFrame(
        {
            "age": generator.uniform(18, 80, n).round(1),
            "load": generator.normal(size=n).round(2),
            "region": generator.choice(["east", "north", "south"], n, p=[0.2, 0.5, 0.3]),
            "band": generator.integers(1, 4, n),
            "years": generator.uniform(0.3, 2, n).round(2),
            "w": generator.uniform(0.5, 2, n).round(2),
            "f": generator.integers(1, 4, n),
            "agent": generator.integers(0, 12, n),
            "week": generator.integers(0, 30, n),
        }
    )
    effects = generator.normal(0, 0.3, 12)[frame.agent]
    mean = frame.years * np.exp(0.2 + 0.01 * frame.age + 0.3 * frame.load + 0.4 * (frame.region == "north") + effects)
    return frame.assign(y=generator.negative_binomial(3, 3 / (3 + mean)))
