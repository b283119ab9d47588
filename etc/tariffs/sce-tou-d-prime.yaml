# Totals for bundled service, without the fixed daily charge, as the ratebook project transcribed them on
# 2026-07-01. They have not been compared with the utility's own sheets.
# ratebook adds 0.00842 to each price. To do the same, set `surcharge: 0.00842` beside `preset`.
title: SCE TOU-D-PRIME
timezone: America/Los_Angeles
currency: USD
seasons:
  summer:
    dates: Jun 1 - Sep 30
    periods:
      mid-peak: Sat-Sun 16:00-21:00
      on-peak: Mon-Fri 16:00-21:00
    otherwise: off-peak
  winter:
    dates: Oct 1 - May 31
    periods:
      super-off-peak: 08:00-16:00
      mid-peak: 16:00-21:00
    otherwise: off-peak
holidays:  # they have Sunday's hours
  - Jan 1
  - third Monday of February
  - last Monday of May
  - Jul 4
  - first Monday of September
  - Nov 11
  - fourth Thursday of November
  - Dec 25
observed: sunday-to-monday
prices:  # USD per kWh
  - effective: 2026-06-01
    source: ratebook's transcription of SCE TOU-D-PRIME
    summer: {off-peak: 0.26698, mid-peak: 0.40182, on-peak: 0.59291}
    winter: {super-off-peak: 0.24633, off-peak: 0.24633, mid-peak: 0.56646}
