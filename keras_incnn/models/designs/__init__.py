"""The ways in which an InCNN can turn raw samples into the features of its columns."""
