"""Gates: conditions such as `faithfulness >= 4` that a run must meet to pass in CI."""
