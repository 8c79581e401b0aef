"""Plans and Dask graphs: what runs, in what order, under what budget."""
