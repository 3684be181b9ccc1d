! The Fortran counterpart of `edge_cases single_allreduce`, for a job in which both run.
program single_allreduce
  use mpi
  implicit none
  integer :: status, rank_count, total

  call MPI_Init(status)
  call MPI_Comm_size(MPI_COMM_WORLD, rank_count, status)
  ! The C ranks pass MPI_INT, which has the same size.
  call MPI_Allreduce(1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, status)
  if (total /= rank_count) error stop "wrong sum"
  call MPI_Finalize(status)
end program
