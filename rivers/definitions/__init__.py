"""What users declare: assets, tasks, jobs, hooks, and the settings that they carry."""
