// The pool of background workers. A database that needs one has a *first* worker. The whole cluster shares up to
// ivm.max_extra_workers more, each of which has a rank from 1.
//
// A worker cannot notice that its own batch is slow. So before a batch it makes sure that another worker of the
// database is free, and that one takes over the other views if the batch lasts. Workers show that they are free by a
// heartbeat.
#pragma once

#include "pg/error.hpp"

namespace ivm::maintain {

inline constexpr int64 kMillisecond = 1000, kSecond = 1000 * kMillisecond;
inline constexpr int kFirstWorker = 0;

// Starts the database's first worker, unless another session has just done so. If there is no free process, the extra
// workers make way, and a worker of another database tries again.
void launch_first_worker();
// The retry that was just mentioned.
void launch_waiting_workers();
// Whether some database is waiting for a process.
bool is_process_wanted();

// Called by a worker of this rank whenever it is free. With `alive` false it withdraws its heartbeat.
void beat(int rank, bool alive = true);
// The ranks of the database's other workers that are free.
std::vector<int> free_workers_besides(int rank);
// Called before a batch that may hold up other work.
void ensure_spare_worker(int rank);
// Whether that has been called in this database within so many microseconds.
bool was_spare_wanted_within(int64 microseconds);

}  // namespace ivm::maintain
