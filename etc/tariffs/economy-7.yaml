# Prices depend on the region and the contract, so none is given. Add yours in the config:
#   tariff: {preset: economy-7, prices: {night: ..., day: ...}}
# The hours are those of an Octopus smart meter, which stays on UTC: 01:30-08:30 in summer. Check yours, as
# other meters differ by region and model.
title: Economy 7
timezone: Europe/London
clock: UTC
currency: GBP
periods:
  night: 00:30-07:30
otherwise: day
cheapest: night
