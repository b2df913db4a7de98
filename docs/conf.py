from torch_geometric_mesh import __version__

project, release = 'torch_geometric_mesh', __version__
extensions = [
    'myst_parser',
    'sphinx.ext.autodoc',
    'sphinx.ext.napoleon',
    'sphinx.ext.viewcode',
]
html_theme = 'sphinx_rtd_theme'
html_show_copyright = False
myst_heading_anchors = 3
napoleon_custom_sections = ['Shapes']
napoleon_use_ivar = True
autodoc_default_options = {'members': True, 'member-order': 'bysource'}
autodoc_inherit_docstrings = False
autodoc_typehints = 'description'
autodoc_typehints_description_target = 'documented'
