"""From outcomes and hidden labels to scores, intervals and tests."""
