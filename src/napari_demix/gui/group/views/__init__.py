"""The controls of the Group ICA dock. They emit signals and hold no state of the study."""
