"""The controls of the Unmix dock. They draw and emit signals, and decide nothing."""
