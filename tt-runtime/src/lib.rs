//! Runs tt-kernel programs on a modeled Wormhole or Blackhole chip.
