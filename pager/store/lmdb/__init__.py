"""The LMDB back end. Nothing outside this folder knows LMDB."""
