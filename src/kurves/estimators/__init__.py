"""The two classifiers, and the tuning and splitting behind them."""
