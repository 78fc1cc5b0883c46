"""The store in PostgreSQL, which the replicas of a gateway share. Nothing else knows psycopg."""
