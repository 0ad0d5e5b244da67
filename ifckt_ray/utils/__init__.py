"""What all other packages use: storage, messages, errors, signals and threads."""
