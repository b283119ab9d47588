scheduler: slurm
collector: cm.example.org
facility: Campus
queue: gpu
project: my-account
setup: module load cuda
token_file: ~/.condor/tokens.d/annex
prefix: ~/condor
gpus: yes
# If the pool cannot open connections to the nodes:
# config: CCB_ADDRESS = $(COLLECTOR_HOST)
