"""Why a model scores a pair as it does: kinds of evidence, the paths behind them, and attention."""
