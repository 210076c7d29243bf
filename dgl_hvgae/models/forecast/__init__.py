"""The forecasting model: which pairs have an event within a horizon, repeats included."""
