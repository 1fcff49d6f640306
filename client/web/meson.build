page_sources = files(
  'index.html', 'icon.svg', 'stage.css', 'style.css',
  'api.js', 'charts.js', 'controls.js', 'dom.js', 'download.js', 'frames.js', 'jobs.js', 'main.js',
  'notice.js', 'overlay.js', 'photos.js', 'rig.js', 'viewport.js',
)

chart_library = '/usr/share/javascript/dygraphs/dygraph.min.js'
if import('fs').is_file(chart_library)
  page_sources += files(chart_library)
else
  message('The viewer will have no charts: libjs-dygraphs is not installed.')
endif

page_c = custom_target(
  'page', input: ['embed.py', page_sources], output: 'page.c',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)
