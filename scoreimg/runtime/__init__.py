"""What any long job needs: safe files, checkpoints, memory and devices."""
