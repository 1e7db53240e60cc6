"""Tables that go with the prices: extra inputs, membership, forecasts and holdings."""
