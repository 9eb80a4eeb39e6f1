/* Calls MPI and marks no regions. It is built against a real MPI, or the stand-in below. */
#include <stdio.h>

#if defined(STAND_IN) || defined(WITH_STAND_IN)
int MPI_Barrier(int);
int MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);
#else
#include <mpi.h>
#endif

#if defined(STAND_IN)
void mpi_init_(void) {}
int MPI_Barrier(int communicator) { return communicator + 1; }
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l) {
  return printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j,
                k, l);
}
#elif defined(WITH_STAND_IN)
int main(void) {
  printf("%d\n", MPI_Barrier(41));
  MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -12);
}
#else
int main(int count, char** arguments) {
  double sent = 2.5, received = 0;
  MPI_Init(&count, &arguments);
  MPI_Sendrecv(&sent, 1, MPI_DOUBLE, 0, 7, &received, 1, MPI_DOUBLE, 0, 7, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("%g\n", received);
  return MPI_Finalize();
}
#endif
