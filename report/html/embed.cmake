# Makes html_assets.inc from the page's markup, style and scripts. The page's content security
# policy allows the style and the script by their hashes alone.
function(clwatch_embed_page)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/assets)
  file(READ ${folder}/page.html markup)
  file(READ ${folder}/page.css style)
  set(script "\"use strict\";\n")
  foreach(name common.js verdict.js lanes.js paint.js selection.js timeline.js plots.js kernels.js main.js)
    file(READ ${folder}/${name} text)
    string(APPEND script "${text}")
  endforeach()
  string(SHA256 style_hash "${style}")
  string(SHA256 script_hash "${script}")
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/html_assets.inc @ONLY CONTENT [[
constexpr char kMarkup[] = R"asset(@markup@)asset";
constexpr char kStyle[] = R"asset(@style@)asset";
constexpr char kScript[] = R"asset(@script@)asset";
constexpr char kStyleHash[] = "@style_hash@";
constexpr char kScriptHash[] = "@script_hash@";
]])
  file(GLOB assets ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
  set_property(SOURCE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/html.cc APPEND PROPERTY
               INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
clwatch_embed_page()
