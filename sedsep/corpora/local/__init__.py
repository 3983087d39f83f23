"""Sets that the user writes into `data/`, by hand or with the recipe's `local/data.sh`."""
