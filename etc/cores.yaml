# What each kind of core is expected to use. Add or change rows under `watchdog.cores` in the config.
#
# T is OPENMM_CPU_THREADS as the process has it, else the host's logical CPUs (`scales_with: openmm`),
# or the number after -np on its command line (`scales_with: np`).

# From five hosts with 8 to 64 logical CPUs. The core keeps four OpenMM thread pools for a CPU reference
# context. rss_base is fitted to the same hosts; it varies with the size of the unit.
FahCore_27:
  scales_with: openmm
  threads: 4T+8
  rss_base: [1.9GiB, 2.7GiB]
  rss_per_t: [112MiB, 160MiB]

# One worker for each -np. The 8 is an allowance for helper threads, not a measurement, and we have no
# figures for these cores' memory.
FahCore_a7: &cpu
  scales_with: np
  threads: T+8
FahCore_a8: *cpu
FahCore_a9: *cpu
