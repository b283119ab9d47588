# Argonne's Cooley, as CHTC borrowed it. The cluster has been retired, so this is only an example.
scheduler: cobalt
collector: annex-cm.chtc.wisc.edu
facility: Cooley
queue: default
project: YourProject
max_walltime: "12:00:00"
options: --attrs pubnet   # without it the nodes cannot reach the collector
setup:
  - soft add +mvapich2
  - soft add +cuda-9.0.176
token_file: ~/.condor/tokens.d/annex
prefix: ~/condor          # an unpacked HTCondor tarball
scratch: /scratch
gpus: yes
