"""Starts programs under the sampler and collects what they write."""
