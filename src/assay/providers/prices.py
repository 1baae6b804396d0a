"""Published prices, from the catalogue that ships with `genai-prices`. Nothing is downloaded."""

import math
import operator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
from genai_prices.types import ModelPrice, TieredPrices

from assay.core.usage import Tokens


class CataloguePrice:
    """One model's rates, fixed when they are looked up so that a reservation stays good."""

    def __init__(self, rates: ModelPrice) -> None:
        self._rates = rates
        tiered = (each for each in vars(rates).values() if isinstance(each, TieredPrices))
        self._flat_to = min(
            (tier.start for each in tiered for tier in each.tiers), default=math.inf
        )
        # The library takes as long as the rest of a call, so ask it once for each kind of token.
        self._fixed = self._exactly(Tokens(0, 0))
        kinds = Tokens(1, 0), Tokens(0, 1), Tokens(1, 0, 1), Tokens(1, 0, 0, 1)
        self._each = [self._exactly(one) - self._fixed for one in kinds]

    def cost(self, tokens: Tokens) -> float:
        if tokens.input > self._flat_to:
            return float(self._exactly(tokens))
        plain = tokens.input - tokens.cached - tokens.cache_written
        counts = plain, tokens.output, tokens.cached, tokens.cache_written
        return float(sum(map(operator.mul, self._each, counts), self._fixed))

    def _exactly(self, tokens: Tokens) -> Decimal:
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
        )
        return self._rates.calc_price(usage)["total_price"]

    def ceiling(self, input_tokens: int, output_tokens: int) -> float:
        plain = self.cost(Tokens(input_tokens, output_tokens))
        return max(plain, self.cost(Tokens(input_tokens, output_tokens, 0, input_tokens)))


def catalogue_price(model: str, url: str, provider: str | None) -> CataloguePrice | None:
    """The price at the provider that owns `url`. A proxy is taken to charge as `provider` does."""
    snapshot = genai_prices.data_snapshot.get_snapshot()
    with suppress(LookupError):
        provider = snapshot.find_provider(None, None, url).id
    if provider is None:
        return None
    try:
        _, listed = snapshot.find_provider_model(model, None, provider, None)
    except LookupError:
        return None
    rates = listed.get_prices(datetime.now(UTC))
    # An entry with no rate for text is not free; its price is unknown.
    return None if rates.input_mtok is None or rates.output_mtok is None else CataloguePrice(rates)
