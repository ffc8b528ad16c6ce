"""What every layer needs: compiling, threads, argument checks, limits and progress."""
