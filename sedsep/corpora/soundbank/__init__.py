"""A folder of isolated sounds by class, from which stage 2 mixes all the sets."""
