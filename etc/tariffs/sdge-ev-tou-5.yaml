# Totals for bundled service, without the fixed daily charge, as the ratebook project transcribed them on
# 2026-07-01. They have not been compared with the utility's own sheets.
# The weekday hours 10:00-14:00 are known to be super-off-peak only since 2026-03-01.
title: SDG&E EV-TOU-5
timezone: America/Los_Angeles
currency: USD
seasons:
  summer:
    dates: Jun 1 - Oct 31
    periods: &hours
      super-off-peak: [Mon-Fri 00:00-06:00, Mon-Fri 10:00-14:00, Sat-Sun 00:00-14:00]
      on-peak: 16:00-21:00
    otherwise: off-peak
  winter:
    dates: Nov 1 - May 31
    periods: *hours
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
    source: ratebook's transcription of SDG&E EV-TOU-5
    summer: {super-off-peak: 0.12852, off-peak: 0.49613, on-peak: 0.79321}
    winter: {super-off-peak: 0.12115, off-peak: 0.46639, on-peak: 0.52292}
