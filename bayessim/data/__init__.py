"""Users' tables: reading them, and splitting them into a label, features and folds."""
