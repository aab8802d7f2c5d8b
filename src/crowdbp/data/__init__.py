"""The types that carry a job."""
