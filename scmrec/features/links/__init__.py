"""Links between two modalities' features: gene activity, antibodies, the user's table, and their test."""
