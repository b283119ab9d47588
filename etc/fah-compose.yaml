services:
  foldingathome:
    image: ghcr.io/linuxserver/foldingathome:latest
    container_name: foldingathome
    pull_policy: always
    # fah-lifecycle decides when it runs, after a reboot too.
    restart: "no"
    # The client gives a hung core 61 s, and keeps the unit only if it is left to do so.
    stop_grace_period: 90s
    # The client has no login. Whoever can reach this port controls it and can read the passkey.
    ports:
      - "127.0.0.1:7396:7396"
    volumes:
      - ./foldingathome/config:/config
      - /etc/localtime:/etc/localtime:ro
    env_file: fah.env
    environment:
      - MACHINE_NAME=my-host
      - PUID=1000
      - PGID=1000
      - TZ=America/Los_Angeles
      # Without a cap each GPU core starts four threads for every CPU, and their buffers with them.
      - OPENMM_CPU_THREADS=4
      # Every card, numbered by its slot, so that losing one does not renumber or block the rest.
      - NVIDIA_VISIBLE_DEVICES=all
      - NVIDIA_DRIVER_CAPABILITIES=all
      - CUDA_DEVICE_ORDER=PCI_BUS_ID
      - OpenCL_DEVICE_ORDER=PCI_BUS_ID
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, utility, compute]
