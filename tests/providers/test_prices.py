import random
from datetime import UTC, datetime

import genai_prices

from assay import Tokens
from assay.providers.prices import CataloguePrice


def test_every_cost_is_the_one_that_the_catalogue_works_out():
    chance, checked = random.Random(1), 0
    for provider in genai_prices.data_snapshot.get_snapshot().providers:
        for model in provider.models:
            rates = model.get_prices(datetime.now(UTC))
            if rates.input_mtok is None or rates.output_mtok is None:
                continue
            read = chance.choice([900, 128_000, 200_000, 200_001, 900_000])
            tokens = Tokens(
                read, chance.randrange(9000), chance.randrange(400), chance.randrange(9)
            )
            usage = genai_prices.Usage(
                input_tokens=read,
                output_tokens=tokens.output,
                cache_read_tokens=tokens.cached,
                cache_write_tokens=tokens.cache_written,
            )
            expected = float(rates.calc_price(usage)["total_price"])
            assert CataloguePrice(rates).cost(tokens) == expected, model.id
            checked += 1
    assert checked > 100
