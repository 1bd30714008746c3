// NCCL and RCCL: ids 340 to 399.
