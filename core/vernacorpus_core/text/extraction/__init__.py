"""The steps of main-text extraction, in order: pruning, outline, features, network, selection and assembly."""
