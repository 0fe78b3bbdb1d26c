"""Tables that are read a part at a time: large files, lazy frames and Dask."""
