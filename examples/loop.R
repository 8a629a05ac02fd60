# The whole loop over plain HTTP, with httr and jsonlite. It reads ASKTELL_URL and ASKTELL_TOKEN.

url <- Sys.getenv("ASKTELL_URL", "http://127.0.0.1:8000")
token <- Sys.getenv("ASKTELL_TOKEN")

call_server <- function(verb, route, body = NULL) {
  # jsonlite would otherwise round to 4 decimals.
  json <- if (!is.null(body)) jsonlite::toJSON(body, auto_unbox = TRUE, digits = I(17))
  authorization <- httr::add_headers(Authorization = if (nzchar(token)) paste("Bearer", token))
  response <- httr::VERB(verb, paste0(url, route), authorization, httr::content_type_json(), body = json)
  reply <- jsonlite::parse_json(httr::content(response, "text", encoding = "UTF-8"))
  if (httr::http_error(response)) stop(reply$detail, call. = FALSE)
  reply
}

# Stands in for yours.
experiment <- function(temperature, solvent) 90 - (temperature - 72)^2 / 70 - 8 * (solvent == "water")

study <- call_server("POST", "/studies", list(
  name = "from-r",
  budget = 8,
  parameters = list(
    list(name = "temperature", type = "float", low = 20, high = 120),
    list(name = "solvent", type = "categorical", values = list("water", "ethanol"))
  ),
  objectives = list(list(name = "yield", goal = "maximize"))
))

repeat {
  asked <- call_server("POST", "/studies/from-r/ask", list(uid = study$uid))
  if (asked$status == "done") break
  if (asked$status == "wait") Sys.sleep(asked$retry_after)
  for (trial in asked$trials) {
    yield <- do.call(experiment, trial$params)
    call_server("POST", "/studies/from-r/tell", list(uid = study$uid, trial = trial$id, value = yield))
  }
}

str(call_server("GET", "/studies/from-r/best")$recommended[[1]]$params)
