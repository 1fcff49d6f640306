page_sources = files(
  'index.html', 'icon.svg', 'stage.css', 'style.css',
  'api.js', 'charts.js', 'controls.js', 'dom.js', 'download.js', 'frames.js', 'jobs.js', 'main.js',
  'notice.js', 'overlay.js', 'photos.js', 'rig.js', 'viewport.js',
)

chart_library = '/usr/share/javascript/dygraphs/dygraph.min.js'
# Its licence wants its notice to go with every copy.
chart_notice = '/usr/share/doc/libjs-dygraphs/copyright'
if import('fs').is_file(chart_library) and import('fs').is_file(chart_notice)
  page_sources += files(chart_library)
  install_data(
    chart_notice, rename: 'libjs-dygraphs', install_dir: get_option('datadir') / 'doc/gtrain/bundled',
  )
else
  message('The viewer will have no charts: libjs-dygraphs, or its copyright file, is not installed.')
endif

page_c = custom_target(
  'page', input: ['embed.py', page_sources], output: 'page.c',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)
