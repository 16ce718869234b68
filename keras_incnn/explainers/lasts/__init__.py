"""LASTS (Spinnato et al. 2023): counterfactuals and shapelet rules for any classifier."""
