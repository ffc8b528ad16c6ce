"""What every layer needs: errors, compiling, threads, argument checks and progress."""
