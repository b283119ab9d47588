# Prices depend on the region and the contract, so none is given. Add yours in the config:
#   tariff: {preset: octopus-go, prices: {off-peak: ..., peak: ...}}
# The hours follow local time all year. On older contracts they end at 04:30.
title: Octopus Go
timezone: Europe/London
currency: GBP
periods:
  off-peak: 00:30-05:30
otherwise: peak
cheapest: off-peak
