"""Log-mel features and the HDF5 stores."""
